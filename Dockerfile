# The CPU image:   docker build -t hdenet .
# The CUDA image:  docker build -t hdenet:cuda --build-arg VARIANT=cuda .
ARG BASE=python:3.11.13-slim-bookworm

FROM ${BASE} AS build
ARG VARIANT=cpu
WORKDIR /src
COPY pyproject.toml constraints.txt constraints-cuda.txt README.md LICENSE ./
COPY service service
COPY training training
ENV PATH=/opt/hdenet/bin:$PATH PIP_NO_CACHE_DIR=1
# NVIDIA's libraries come as wheels, so the CUDA image needs only the host's driver. The CPU image
# swaps the GPU build of onnxruntime for the plain one, which is far smaller.
RUN python3 -m venv /opt/hdenet && case "$VARIANT" in \
      cuda) pip install -c constraints.txt -c constraints-cuda.txt ".[cuda,otel]" ;; \
      cpu) pip install -c constraints.txt ".[otel]" && pip uninstall -y onnxruntime-gpu \
           && pip install "$(sed -n 's/^onnxruntime-gpu/onnxruntime/p' constraints.txt)" ;; \
      *) echo "VARIANT must be cpu or cuda" && exit 1 ;; \
    esac

FROM ${BASE}
COPY --from=build /opt/hdenet /opt/hdenet
ENV PATH=/opt/hdenet/bin:$PATH HDENET_HOST=0.0.0.0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
# A new volume that is mounted here, for the prediction log, takes this owner.
RUN install -d -m 700 -o 10001 -g 10001 /log
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s CMD ["python", "-c", \
  "import os, urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:%s/readyz' % (os.environ.get('HDENET_PORT') or 8000))"]
ENTRYPOINT ["hdenet"]
CMD ["serve"]
