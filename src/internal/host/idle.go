package host

import "runtime/debug"

// idleness gives memory back once calls stop. The runtime would take minutes.
type idleness struct {
	records int64
	quiet   int
}

// look is called every second, with the size of the audit log.
func (i *idleness) look(records int64) {
	const settled = 2
	if i.quiet++; records != i.records {
		i.records, i.quiet = records, 0
	} else if i.quiet == settled {
		debug.FreeOSMemory()
	}
}
