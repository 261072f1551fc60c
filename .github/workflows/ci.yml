name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages: Ubuntu's Chromium is a snap.
    container: python:3.11-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The checkout belongs to another user than the container's, and some tests run git.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
