# docker build -t REGISTRY/signalbox:TAG .
# docker build -t REGISTRY/signalbox-fluentd:TAG --target fluentd --build-arg FLUENTD_IMAGE=YOUR_FLUENTD_IMAGE .
ARG NODE_IMAGE=docker.io/library/node:26-slim
ARG FLUENTD_IMAGE=docker.io/fluent/fluentd-kubernetes-daemonset:v1-debian-forward

FROM ${NODE_IMAGE} AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN ["npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"]
COPY scripts/build.mjs scripts/gather-node.mjs scripts/
RUN ["node", "scripts/gather-node.mjs", "runtime"]
COPY src src
RUN ["node", "scripts/build.mjs"]

# The config reloader, laid over a Fluentd image so that it validates with that image's plugins.
# Node.js brings its own libraries, since such images lack libatomic. The entrypoint and the user stay as they are.
FROM ${FLUENTD_IMAGE} AS fluentd
COPY --from=build /source/runtime /opt/signalbox/runtime
COPY --from=build /source/package.json /opt/signalbox/
COPY --from=build /source/dist /opt/signalbox/dist
COPY --chmod=755 deploy/config-reloader /bin/config-reloader

# The operator. It runs as any user, writes no file, and starts no shell.
FROM ${NODE_IMAGE} AS signalbox
COPY --from=build /source/package.json /app/
COPY --from=build /source/dist /app/dist
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/signalbox.js"]
CMD ["run"]
