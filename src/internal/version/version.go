// Package version names this build. It must stay free of imports, since every
// command links it.
package version

// Version is set by the linker in release builds.
var Version = "0.1.0"
