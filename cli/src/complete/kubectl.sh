#!/bin/sh
# Save as kubectl_complete-botscreen on PATH. kubectl runs it to complete `kubectl botscreen`.
exec kubectl-botscreen __complete "$@"
