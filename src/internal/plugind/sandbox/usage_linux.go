package sandbox

import (
	"os"
	"strconv"
	"strings"
)

// descendants lists the processes below one, nearest first.
func descendants(root int) []usage {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]usage{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != root {
			parent, used := readStatus(pid)
			children[parent] = append(children[parent], used)
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found
}

// readStatus counts the memory that is not a cache of some file.
func readStatus(pid int) (parent int, used usage) {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(line, ":")
		number := func() uint64 {
			n, _ := strconv.ParseUint(strings.Trim(value, " \t\nkB"), 10, 64)
			return n
		}
		switch name {
		case "PPid":
			parent = int(number())
		case "Threads":
			used.threads = number()
		case "RssAnon", "RssShmem", "VmSwap":
			used.memory += number() << 10
		}
	}
	used.pid = pid
	return parent, used
}
