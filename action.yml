name: gen
description: Check a Flux repository, and show on each pull request what its merge does. It needs no key.

inputs:
  check:
    description: "Run `gen check`, with annotations. On a pull request only new findings fail, if the checkout has `fetch-depth: 0`."
    default: "true"
  diff:
    description: "On a pull request, put `gen diff` into the job's summary. The checkout needs `fetch-depth: 0`."
    default: "true"
  comment:
    description: "Keep that report in one comment too. The job needs `pull-requests: write`."
    default: "true"
  fail-on:
    description: With `danger`, a dangerous change fails the job.
    default: ""
  working-directory:
    description: Where the repository is checked out.
    default: .

runs:
  using: composite
  steps:
    - name: Identify the sources
      id: sources
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        files=$(find Cargo.toml Cargo.lock src templates -type f | LC_ALL=C sort)
        digest=$({ echo "$files" && xargs git hash-object --no-filters <<<"$files"; } | git hash-object --stdin)
        echo "digest=$digest" >>"$GITHUB_OUTPUT"
        # In later steps, these may be those of the actions that this one uses.
        printf 'url=%s\nref=%s\n' "${REPOSITORY:+$GITHUB_SERVER_URL/$REPOSITORY}" "$REF" >>"$GITHUB_OUTPUT"
    - name: Restore gen
      id: program
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/gen
        key: gen-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.digest }}
    - name: Install gen
      if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      env:
        GEN_ROOT: ${{ runner.temp }}/gen
        GEN_URL: ${{ steps.sources.outputs.url }}
        GEN_VERSION: ${{ steps.sources.outputs.ref }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        source templates/ci/download.sh
        if [ ! -x "$GEN_ROOT/bin/gen" ]; then
          rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --no-self-update
          cargo "+$rust" install --locked --root "$GEN_ROOT" --target-dir "$RUNNER_TEMP/gen-build" --path .
        fi
    - name: Keep gen
      if: steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/gen
        key: ${{ steps.program.outputs.cache-primary-key }}
    - name: Put gen on PATH
      id: installed
      shell: bash
      run: echo "$RUNNER_TEMP/gen/bin" >>"$GITHUB_PATH"
    - name: Check
      if: inputs.check == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ github.base_ref && format('refs/remotes/origin/{0}', github.base_ref) }}
      run: |
        source "$GITHUB_ACTION_PATH/templates/ci/base.sh"
        source "$GITHUB_ACTION_PATH/templates/ci/github-check.sh"
    - name: Diff
      id: diff
      if: ${{ !cancelled() && steps.installed.outcome == 'success' && inputs.diff == 'true' && github.event_name == 'pull_request' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: refs/remotes/origin/${{ github.base_ref }}
        REPORT: ${{ runner.temp }}/gen-diff.md
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        source "$GITHUB_ACTION_PATH/templates/ci/diff.sh"
        cat "$REPORT" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"
    # The token of a fork's pull request cannot comment.
    - name: Comment
      if: ${{ !cancelled() && steps.diff.outcome != 'skipped' && inputs.comment == 'true' && github.event.pull_request.head.repo.full_name == github.repository }}
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        REPORT: ${{ runner.temp }}/gen-diff.md
      run: source "$GITHUB_ACTION_PATH/templates/ci/github-comment.sh"
