#!/bin/sh
# The main process of a container that a relay made. It ends with the desktop, or when none has come
# for two minutes, so the container goes even if its relay never returns.
# With the argument `end`, it asks the desktop to write its logins and end, and waits for that.
runs() {
  read -r pid 2>/dev/null <"$1" && [ -d "/proc/$pid" ]
}

end() {
  runs /tmp/.botscreen-desktop && kill "$pid"
  left=30
  while runs /tmp/.botscreen-desktop && [ $((left -= 1)) -gt 0 ]; do sleep 1; done
  exit 0
}

[ "$1" = end ] && end
trap end TERM INT
left=120
until [ -e /tmp/.botscreen-over ] || [ $((left -= 1)) -lt 0 ]; do
  sleep 1 &
  wait $!
  if runs /tmp/.botscreen-desktop || runs /tmp/.botscreen-install; then left=120; fi
done
