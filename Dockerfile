# UNTESTED: this image has not been built. docs/operations.md says how to run it.
FROM node:22-slim AS build
WORKDIR /source
COPY . .
RUN npm ci && npm pack --pack-destination /tmp

FROM node:22-slim
RUN --mount=from=build,source=/tmp,target=/package npm install --global /package/wayside-*.tgz && npm cache clean --force
RUN install --directory --owner node --group node /site
USER node
VOLUME /site
EXPOSE 8883 8443
ENTRYPOINT ["wayside"]
CMD ["serve", "/site", "--host", "0.0.0.0"]
