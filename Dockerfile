# The same files and settings as `cargo xtask image`, for those who build with Docker.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo xtask image

FROM scratch
COPY --from=build /source/target/image/root/ /
USER 65532:65532
ENTRYPOINT ["/taintgate"]
CMD ["run"]
