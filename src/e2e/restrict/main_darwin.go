// Command restrict has nothing to take away on macOS.
package main

func main() {}
