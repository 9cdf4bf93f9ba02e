# SPDX-License-Identifier: GPL-2.0
# An image with softhca-vm, QEMU and rdma-core. It needs no privileges, and is faster with /dev/kvm:
#
#   podman build -t softhca .
#   podman run --rm --device /dev/kvm -v "$PWD:/project" softhca softhca-vm -- ./my-test
FROM docker.io/library/debian:13 AS build
COPY . /softhca
RUN /softhca/scripts/setup run && make -C /softhca bundle
RUN mkdir /opt/softhca && tar xf /softhca/build/softhca-*.tar.xz -C /opt/softhca --strip-components=1

FROM docker.io/library/debian:13
COPY scripts/setup scripts/lib.sh /softhca/scripts/
RUN /softhca/scripts/setup host && rm -r /softhca /var/lib/apt/lists/*
COPY --from=build /opt/softhca /opt/softhca
ENV PATH=/opt/softhca/bin:$PATH
WORKDIR /project
CMD ["softhca-vm", "--", "demo"]
