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
    # The tests fetch nats-server, MariaDB and PgBouncer from Debian.
    container: node:22-trixie
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: apt-get -qq update && apt-get -qq install -y --no-install-recommends chromium python3-venv
      # Without CI, because the public test cases are not here and their tests skip.
      - run: env -u CI make test

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: helm/kind-action@v1
        with: {cluster_name: headrace}
      - run: make image && kind load docker-image headrace:dev --name headrace
      - run: KUBECONFIG=~/.kube/config make e2e-full
