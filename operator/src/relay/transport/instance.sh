#!/bin/sh
# Runs on an Apptainer host, outside any container.
#   exec INSTANCE COMMAND...
#   stop INSTANCE CONTAINER_SCRIPT
#   start SCREEN SHAPE CONTAINER_SCRIPT IMAGE PROFILE WORKSPACE, which prints the instance's name
if ! tool=$(command -v apptainer || command -v singularity); then
  echo "the host has neither apptainer nor singularity on the PATH of an SSH command" >&2
  exit 127
fi

stop() {
  "$tool" --quiet exec --pwd / "instance://$1" sh -c "$2" sh end </dev/null
  "$tool" --quiet instance stop "$1" </dev/null
}

case $1 in
  exec)
    instance=$2
    shift 2
    exec "$tool" --quiet exec --pwd / "instance://$instance" "$@"
    ;;
  stop)
    stop "$2" "$3"
    exit 0
    ;;
esac

screen=$2 shape=$3 main=$4 image=$5
for instance in $("$tool" instance list </dev/null | cut -d ' ' -f 1); do
  case $instance in
    "$screen-$shape-"*)
      printf '\nbotscreen:%s\n' "$instance"
      exit 0
      ;;
    "$screen-"*) stop "$instance" "$main" >&2 ;;
  esac
done

case $6 in /*) profile=$6 ;; *) profile=${HOME%/}/$6 ;; esac
case $7 in /*) workspace=$7 ;; *) workspace=${HOME%/}/$7 ;; esac
# Apptainer splits its binds at the first two, and passes the rest through a shell of its own.
case $profile$workspace$image in *[\"\$\`\\]*) odd=yes ;; *) odd= ;; esac
case $profile$workspace in *[:,]*) odd=yes ;; esac
if [ -n "$odd" ]; then
  echo "Apptainer cannot take a path with any of : , \" \$ \` \\" >&2
  exit 1
fi
(umask 077 && mkdir -p "$profile") && mkdir -p "$workspace" || exit
# Inside, the binds hide that one folder holds another.
within() {
  outer=$(cd "$2" && pwd -P)
  case $(cd "$1" && pwd -P)/ in "${outer%/}"/*) true ;; *) false ;; esac
}
if within "$profile" "$workspace" || within "$workspace" "$profile" || within /tmp "$workspace"; then
  echo "the workspace overlaps the profile or holds /tmp, so the bot's file tools would reach the logins; choose another \`workspace\` or \`directory\`" >&2
  exit 1
fi

# Never the same name twice, so that the watcher of a former instance cannot stop this one.
instance=$screen-$shape-$$
scratch=$(mktemp -d /tmp/botscreen-instance-XXXXXXXX) || exit
if ! "$tool" --quiet instance start --containall --workdir "$scratch" \
  --bind "$profile:/profile,$workspace:/workspace" "$image" "$instance" </dev/null >&2; then
  rm -rf "$scratch"
  exit 1
fi
# An instance outlives its processes, so something outside it has to stop it.
# shellcheck disable=SC2016
nohup sh -c '"$1" exec --pwd / "instance://$2" sh -c "$3"; "$1" instance stop "$2"; rm -rf "$4"' \
  sh "$tool" "$instance" "$main" "$scratch" </dev/null >/dev/null 2>&1 &
printf '\nbotscreen:%s\n' "$instance"
