ARG NODE_IMAGE=node:22.21.1-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund
# Temporal's native module comes built for five platforms.
RUN find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 \
    ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

# Not Alpine: the native module needs glibc.
FROM ${NODE_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /opt/rackhand/dist/cli/main.js /usr/local/bin/rackhand \
    && install -d -o node -g node /var/lib/rackhand
WORKDIR /opt/rackhand
COPY --from=build /build/package.json ./
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist

# The worker looks here for clouds.yaml and rackhand.yaml.
WORKDIR /etc/rackhand
# The image's user "node", by number so that Kubernetes can tell that it is not root.
USER 1000:1000
ENV RACKHAND_HEALTH_ADDRESS=8081
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.RACKHAND_HEALTH_ADDRESS.split(':').pop()}/healthz`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["rackhand"]
CMD ["worker"]
