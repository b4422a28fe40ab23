# Reads what `cuobjdump -res-usage -sass` says of the product kernels, with demangled names. It lists
# each one's registers, occupancy and loads, and fails unless each of `families` has kernels for
# whole packs, and those make several 16-byte read-only loads and stage through shared memory.

function kernel_of(line) {
  gsub(/spadix::(detail::)?|\(anonymous namespace\)::/, "", line)
  return match(line, /[A-Za-z]+Teams<[A-Za-z]+<[^<>]*>(, ([0-9]+|true|false))+>/) ? substr(line, RSTART, RLENGTH) : ""
}

function problem(text) {
  print text
  ++problems
}

/Function / { kernel = kernel_of($0) }
kernel == "" { next }

match($0, /REG:[0-9]+/) {
  registers[kernel] = substr($0, RSTART + 4, RLENGTH - 4)
  order[++count] = kernel
}
/ LDG\.E\.128\.CONSTANT / { ++wide[kernel] }
/ LDG\.E(\.[0-9]+)?\.CONSTANT / { ++read_only[kernel] }
/ LDS[. ]/ { ++staged[kernel] }
/ (LD|ST)\.E[. ]/ { ++generic[kernel] }

END {
  format = "%-48s %9s %9s %9s %9s\n"
  printf format, "kernel", "registers", "occupancy", "read-only", "16-byte"
  for (k = 1; k <= count; ++k) {
    kernel = order[k]
    # Teams of 256 threads in 65,536 registers, which a thread gets by eights, and 2,048 threads.
    teams = int(256 / (8 * int((registers[kernel] + 7) / 8)))
    printf format, kernel, registers[kernel], int(100 * (teams < 8 ? teams : 8) / 8) "%",
      read_only[kernel] + 0, wide[kernel] + 0
    if (kernel ~ />, [24],/) {
      ++packed[substr(kernel, 1, index(kernel, "<") - 1)]
      if (wide[kernel] < 4) problem(kernel " has fewer than four 16-byte read-only loads")
    }
    if (!read_only[kernel]) problem(kernel " has no read-only load")
    if (!staged[kernel] || generic[kernel]) problem(kernel " does not address shared memory directly")
  }
  split(families, names)
  for (k in names) if (!packed[names[k]]) problem("there is no kernel of " names[k] " for whole packs")
  exit problems > 0
}
