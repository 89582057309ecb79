# GitHub shows few annotations, so the job's summary gets the whole report, with the gaps. The indentation keeps it text.
{ gen check --fetch ${since:+--base "$since"} 2>&1 || true; } | sed 's/^/    /' >>"$GITHUB_STEP_SUMMARY"
gen check --fetch ${since:+--base "$since"} --format github
