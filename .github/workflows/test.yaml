name: test
on:
  push: {branches: [main]}
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix: {python: ["3.11", "3.13"]}
    # The tests fetch nats-server, MariaDB, PgBouncer and Chromium from Debian.
    container: python:${{ matrix.python }}-trixie
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      # Without CI, because the public test cases are not here and their tests skip.
      - run: env -u CI make test

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}  # One test upgrades from the last release.
      - uses: helm/kind-action@v1
        with: {cluster_name: headrace}
      - run: make image && kind load docker-image headrace:dev --name headrace
      - run: KUBECONFIG=~/.kube/config KIND_CLUSTER_NAME=headrace make e2e-full
