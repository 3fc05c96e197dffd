# From the repository's root: docker build -f examples/deploy/Dockerfile -t toolberth .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/toolberth ./cmd/toolberth

# Stdio servers need an image with their runtime, such as node:22-alpine. Keep
# /bin/sh, which ends them if their worker is killed.
FROM alpine:3
RUN adduser -D -u 10001 toolberth && install -d -o toolberth -m 700 /data
COPY --from=build /out/toolberth /usr/local/bin/toolberth
USER 10001
ENV TOOLBERTH_DATA=/data
VOLUME /data
EXPOSE 8722
HEALTHCHECK --interval=10s CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8722/readyz"]
ENTRYPOINT ["toolberth"]
CMD ["serve", "--listen", "0.0.0.0:8722"]
