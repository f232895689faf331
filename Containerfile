# cpsim for hosts that are not x86-64 Linux. docs/install.md says how to use it.
FROM --platform=linux/amd64 debian:13-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git make python3-venv \
    && useradd --create-home cpsim
USER cpsim
COPY --chown=cpsim . /home/cpsim/cpsim
WORKDIR /home/cpsim/cpsim
RUN make setup
ENV PATH=/home/cpsim/cpsim/.venv/bin:$PATH
CMD ["make", "demo"]
