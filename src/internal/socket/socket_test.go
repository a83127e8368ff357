package socket

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAnAdmittedPeerOfTheSameUserIsServed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 40))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		uid      int
		admitted bool
		want     string
	}{{os.Geteuid(), true, "hello"}, {os.Geteuid(), false, ""}, {os.Geteuid() + 1, true, ""}} {
		l, err := Listen(t.Context(), dir+"/s", func(peer Peer) bool { return c.admitted && peer.PID == os.Getpid() })
		if err != nil {
			t.Fatal(err)
		}
		l.(*listener).uid = c.uid
		go func() {
			if conn, err := l.Accept(); err == nil {
				_, _ = io.WriteString(conn, "hello")
				_ = conn.Close()
			}
		}()
		conn, err := Dial(t.Context(), dir+"/s")
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(conn)
		if info, _ := os.Stat(dir + "/s"); string(got) != c.want || info.Mode().Perm() != 0o600 {
			t.Errorf("%+v: read %q from a socket of mode %v", c, got, info.Mode())
		}
		_, _ = conn.Close(), l.Close()
	}
}
