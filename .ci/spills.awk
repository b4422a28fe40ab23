# Reads a build's output with that of ptxas -v, and fails unless every one of spadix's kernels keeps
# to registers and each of `families`, the starts of file names, has such kernels.

function problem(text) {
  print file ": " text
  ++problems
}

/Building CXX object / {
  file = $NF
  sub(/.*\//, "", file)
}

/ptxas info *: Compiling entry function .*spadix/ { ++entries }

/ptxas info *: Function properties for / { name = $NF }

/bytes stack frame, .* bytes spill stores, .* bytes spill loads/ {
  if (name ~ /spadix/) {
    ++measured
    ++kernels[file]
  }
  if ($1 + $5 + $9 > 0) problem($1 " bytes of stack and " $5 " of spills in " name)
}

/ptxas info *: Used .* [1-9][0-9]* bytes (lmem|cumulative stack size)/ {
  problem("local memory in " name)
}

END {
  split(families, starts)
  for (k in starts) {
    found = 0
    for (file in kernels) found += index(file, starts[k]) == 1
    file = starts[k] "*"
    if (!found) problem("ptxas reported no kernel")
  }
  file = "ptxas"
  if (measured < entries) problem("only " measured + 0 " of " entries " kernels were measured")
  if (problems) exit 1
  print entries " product kernels have no spills, no stack frame and no local memory"
}
