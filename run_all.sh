#!/usr/bin/env bash
# ./run_all.sh                 the paper's 6,300 runs, stored in results/, and their report
# ./run_all.sh --test [ARGS]   the tests; ARGS go to pytest
# ./run_all.sh ARGS            the same as `bpnumba ARGS`
# The first use makes a virtual environment, .venv, beside this script. It takes the first Python
# on the PATH that is new enough, or the one that PYTHON names.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$here/.venv
oldest_minor=15 # of Python 3, as in setup.cfg

is_new_enough() {
  "$1" -c "import sys; sys.exit(sys.version_info < (3, $oldest_minor))" 2>/dev/null
}

find_python() {
  local candidates=(python3 python3.{15..19} python) candidate
  [[ -z ${PYTHON-} ]] || candidates=("$PYTHON")
  for candidate in "${candidates[@]}"; do
    if is_new_enough "$candidate"; then
      echo "$candidate"
      return
    fi
  done
  local found
  found=$("${candidates[0]}" --version 2>&1) || found="not there"
  echo "bpnumba needs Python 3.$oldest_minor or later, and ${candidates[0]} is $found." \
    "Put a newer one on the PATH, or name it in PYTHON, and run this again." >&2
  return 1
}

is_installed() {
  [[ -x $venv/bin/python ]] && cmp -s "$here/setup.cfg" "$venv/$1.done"
}

# Install an extra, unless this setup.cfg has been installed with it. Array tasks may all get here
# at once, so one installs while the others wait.
provide() {
  is_installed "$1" && return
  local python=$venv/bin/python
  is_new_enough "$python" || python=$(find_python)
  (
    "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    is_installed "$1" && exit
    echo "Setting up $venv ..."
    if ! is_new_enough "$venv/bin/python"; then # venv would keep the links to the old Python
      rm -f "$venv"/bin/python* "$venv"/bin/pip* "$venv"/*.done
    fi
    [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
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
