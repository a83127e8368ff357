package supervisor

import (
	"errors"
	"net"
	"os"
	"strings"
	"testing"
)

func TestProviderCannotPointTheDaemonAtAnotherSocket(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("own", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"other", "own/honest"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", path)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
	}
	if err := errors.Join(os.Symlink("../other", "own/symlink"), os.Link("other", "own/hardlink"), os.WriteFile("own/file", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	p := &process{dir: "own"}
	for _, address := range []string{"../other", "symlink", "hardlink", "file", "..", "."} {
		if _, dialled, err := p.PluginToHost("unix", address); err == nil {
			t.Errorf("%s would be dialled as %s", address, dialled)
		}
	}
	if _, _, err := p.PluginToHost("tcp", "honest"); err == nil {
		t.Error("a TCP address was accepted")
	}
	if _, _, err := p.PluginToHost("unix", "./honest"); err != nil {
		t.Error(err)
	}
}

func TestProgramIsHeldToItsChecksum(t *testing.T) {
	path := t.TempDir() + "/program"
	if err := os.WriteFile(path, []byte("one"), 0o700); err != nil {
		t.Fatal(err)
	}
	first, err := openProgram(path, "")
	if err != nil || !first.unchanged() {
		t.Fatal(err)
	}
	defer first.file.Close()
	if err := os.WriteFile(path, []byte("another"), 0o700); err != nil || first.unchanged() {
		t.Errorf("a write after the hash went unnoticed (%v)", err)
	}
	if _, err := openProgram(path, first.sha256); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("got %v", err)
	}
}
