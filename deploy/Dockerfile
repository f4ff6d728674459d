# Three images: api, worker and worker-gpu. From the repository's root:
#   docker build --file deploy/Dockerfile --target worker --tag dartide-worker .

FROM python:3.11-slim-bookworm AS wheel
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_CONSTRAINT=constraints.txt
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /src
COPY . .
RUN uv build --wheel && uv venv /opt/dartide
ENV VIRTUAL_ENV=/opt/dartide

# The API never loads torch.
FROM wheel AS api-packages
RUN echo torch > excluded.txt && uv pip install --excludes excluded.txt "$(ls dist/*.whl)[server]"

FROM wheel AS worker-packages
RUN uv pip install --torch-backend cpu "$(ls dist/*.whl)[server,pictures]"

# torch's default build brings CUDA's libraries, so the host needs only a driver.
FROM wheel AS worker-gpu-packages
RUN uv pip install "$(ls dist/*.whl)[server,pictures]"

FROM python:3.11-slim-bookworm AS runtime
RUN useradd --uid 10001 --home-dir /tmp dartide && install -d -o dartide -g dartide /data
ENV PATH=/opt/dartide/bin:$PATH DARTIDE_DATA=/data DARTIDE_LOG_FORMAT=json
USER 10001
ENTRYPOINT ["dartide"]

FROM runtime AS api
COPY --from=api-packages /opt/dartide /opt/dartide
ENV DARTIDE_HOST=0.0.0.0
EXPOSE 8000
HEALTHCHECK --interval=10s CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
CMD ["api"]

FROM runtime AS worker-gpu
COPY --from=worker-gpu-packages /opt/dartide /opt/dartide
CMD ["worker"]

FROM runtime AS worker
COPY --from=worker-packages /opt/dartide /opt/dartide
CMD ["worker"]
