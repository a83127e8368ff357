package workspace

import (
	"os"
	"path/filepath"
)

// spelledOnDisk respells the existing part of path as its directories do. APFS
// ignores case and Unicode normalisation, so ~/.AGENT-CORE is the home.
func spelledOnDisk(path string) string {
	if path == "/" {
		return path
	}
	dir, name := spelledOnDisk(filepath.Dir(path)), filepath.Base(path)
	wanted, err := os.Lstat(path)
	if err != nil {
		return filepath.Join(dir, name)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() == name {
			return filepath.Join(dir, name)
		}
	}
	for _, entry := range entries {
		if info, _ := entry.Info(); os.SameFile(info, wanted) {
			return filepath.Join(dir, entry.Name())
		}
	}
	return filepath.Join(dir, name)
}
