# Writes what a merge into $BASE does to the file $REPORT, and sets $status to what the job should end with.
status=0
gen diff --fetch --allow-old-failures --base "$BASE..." --format markdown ${FAIL_ON:+--fail-on "$FAIL_ON"} >"$REPORT" || status=$?
if [ "$status" = 1 ] && [ -z "$FAIL_ON" ]; then
  status=0
fi
if [ ! -s "$REPORT" ]; then
  printf '<!-- gen diff -->\ngen could not tell what this merge does. The log of the job says why.\n' >"$REPORT"
fi
