package workspace

// spelledOnDisk has nothing to do where names are compared byte for byte.
func spelledOnDisk(path string) string { return path }
