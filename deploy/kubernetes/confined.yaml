# A patch for every pod.
- {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
# A Service called `dartide` would otherwise set DARTIDE_PORT.
- {op: add, path: /spec/template/spec/enableServiceLinks, value: false}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
