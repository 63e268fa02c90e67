# The self-tests and panel tests in official Slicer releases. This workflow has not run yet.
name: Slicer

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  desktop:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        slicer: ["5.10.0", "5.12.3"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install a screen and the libraries that Slicer needs
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libglu1-mesa libgl1-mesa-dri libpulse-mainloop-glib0 libnss3 libasound2t64 \
            qt5dxcb-plugin libsm6
      - name: Download Slicer
        run: |
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location --retry 3 --output "$RUNNER_TEMP/slicer.tar.gz" \
            "https://download.slicer.org/download?os=linux&stability=release&version=${{ matrix.slicer }}"
          tar -xzf "$RUNNER_TEMP/slicer.tar.gz" --strip-components 1 -C "$RUNNER_TEMP/slicer"
      - name: Install torch into it
        run: |
          "$RUNNER_TEMP/slicer/bin/PythonSlicer" -m pip install torch --index-url https://download.pytorch.org/whl/cpu
      - name: Test
        run: |
          pip install pytest
          SLICER_EXECUTABLE="$RUNNER_TEMP/slicer/Slicer" pytest --confcutdir Testing/desktop Testing/desktop
