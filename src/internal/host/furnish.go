package host

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/box"
	"github.com/agent-core-system/agent-core-system/src/internal/core/audit"
	"github.com/agent-core-system/agent-core-system/src/internal/core/policy"
	"github.com/agent-core-system/agent-core-system/src/internal/home"
	"github.com/agent-core-system/agent-core-system/src/internal/host/config"
)

// dataKeyPrefix numbers the format of the data key's file.
const dataKeyPrefix = "agent-core-data-key-v1:"

// furnish gives a home that has never run whatever it lacks. After that, a file
// that the operator deleted stays deleted.
func furnish(dir home.Dir) error {
	if !missing(dir.Database()) {
		return nil
	}
	files := map[string]string{dir.Config(): config.Template, filepath.Join(dir.Policy(), "default.cedar"): policy.Starting}
	files[dir.DataKey()] = newKey(dataKeyPrefix)
	for path, content := range files {
		if missing(path) {
			if err := writeDurably(path, content); err != nil {
				return err
			}
		}
	}
	private, public, err := audit.GenerateKey()
	if err != nil {
		return err
	}
	return errors.Join(writeDurably(dir.SigningKey(), private+"\n"), writeDurably(dir.PublicKey(), public+"\n"))
}

func newKey(prefix string) string {
	key := make([]byte, box.KeySize)
	rand.Read(key)
	return prefix + hex.EncodeToString(key) + "\n"
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// writeDurably leaves the whole file or none, even if the power fails.
func writeDurably(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

type keys struct {
	data    []byte
	signing audit.Key
}

func loadKeys(dir home.Dir) (k keys, err error) {
	var texts [3][]byte
	for i, path := range []string{dir.DataKey(), dir.SigningKey(), dir.PublicKey()} {
		if texts[i], err = os.ReadFile(path); err != nil {
			return keys{}, fmt.Errorf("%w; the store cannot be used without it, so restore it from a backup", err)
		}
	}
	digits, known := strings.CutPrefix(strings.TrimSpace(string(texts[0])), dataKeyPrefix)
	if k.data, err = hex.DecodeString(digits); err != nil || !known {
		return keys{}, fmt.Errorf("%s is damaged, or of a newer format; restore it from a backup, or upgrade agent-core", dir.DataKey())
	}
	k.signing, err = audit.ParseKey(string(texts[1]), string(texts[2]))
	return k, err
}
