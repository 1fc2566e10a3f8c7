#!/bin/sh
# Runs in the sandbox: says what machine it is, takes a copy of screend if it has none, and becomes
# `screend attach`. Arguments: the copy's name, its size, the profile, the workspace.
case $3 in /*) profile=$3 ;; *) profile=${HOME%/}/$3 ;; esac
case $4 in /*) workspace=$4 ;; *) workspace=${HOME%/}/$4 ;; esac
program=$profile/bin/$1
copy=wanted
[ -x "$program" ] && copy=present
printf '\nbotscreen:%s %s %s\n' "$copy" "$(uname -s)" "$(uname -m)"
read -r _ || exit
if [ $copy = wanted ]; then
  if ! (umask 077 && mkdir -p "$profile/bin" && : >"$program.$$"); then
    echo "set \`directory\` to a folder that this user may write to" >&2
    exit 1
  fi
  # Counted, since not every transport can close the input alone.
  if ! { head -c "$2" >"$program.$$" && [ "$(wc -c <"$program.$$")" -eq "$2" ] &&
    chmod 700 "$program.$$" && mv -f "$program.$$" "$program"; }; then
    rm -f "$program.$$"
    exit 1
  fi
  printf '\nbotscreen:copied\n'
fi
exec "$program" --profile="$profile" --workspace="$workspace" attach
