# On a pull request into $BASE, only new findings count. This sets $since to the commit to compare with.
since=''
if [ -n "$BASE" ] && ! since=$(git merge-base "$BASE" HEAD); then
  echo "The checkout lacks the history of the target branch, so every finding counts as new."
fi
