# A patch for the API and the workers. Any other DARTIDE_* or AWS_* variable goes in the secret.
- op: add
  path: /spec/template/spec/containers/0/envFrom
  value: [{secretRef: {name: dartide}}]
- op: add
  path: /spec/template/spec/containers/0/env/-
  value: {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: dartide, key: REDIS_PASSWORD}}}
- op: add
  path: /spec/template/spec/containers/0/env/-
  value: {name: DARTIDE_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
# Named here so that no pod starts without it: pods share no disk.
- op: add
  path: /spec/template/spec/containers/0/env/-
  value: {name: DARTIDE_S3_URL, valueFrom: {secretKeyRef: {name: dartide, key: DARTIDE_S3_URL}}}
- op: add
  path: /spec/template/spec/containers/0/volumeMounts
  value: [{name: scratch, mountPath: /tmp}]
- op: add
  path: /spec/template/spec/volumes
  value: [{name: scratch, emptyDir: {}}]
