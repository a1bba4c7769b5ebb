#!/usr/bin/env bash
# ./run_all.sh                 the paper's 6,300 runs, stored in results/, and their report
# ./run_all.sh --test [ARGS]   the tests; ARGS go to pytest
# ./run_all.sh ARGS            the same as `bpnumba ARGS`
# The first use makes a virtual environment, .venv, beside this script.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$here/.venv

# Install an extra, unless this setup.cfg has been installed with it. Array tasks may all get here
# at once, so one installs while the others wait.
provide() {
  cmp -s "$here/setup.cfg" "$venv/$1.done" || (
    python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    cmp -s "$here/setup.cfg" "$venv/$1.done" && exit
    echo "Setting up $venv ..."
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --editable "${here}[$1]"
    cp "$here/setup.cfg" "$venv/$1.done"
  ) 9>"$venv.lock" >&2
}

if [[ ${1-} == --test ]]; then
  provide test
  cd "$here"
  exec "$venv/bin/python" -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile "${@:2}"
fi

provide all
if (($# == 0)); then
  "$venv/bin/python" -m bpnumba.main paper paper 30 --out results >/dev/null
  set -- report results
fi
exec "$venv/bin/python" -m bpnumba.main "$@"
