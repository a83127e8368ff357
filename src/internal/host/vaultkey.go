package host

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/agent-core-system/agent-core-system/src/internal/box"
	"github.com/agent-core-system/agent-core-system/src/internal/home"
	"github.com/agent-core-system/agent-core-system/src/internal/textfile"
)

const (
	vaultKeyVariable   = "AGENT_CORE_VAULT_KEY"
	vaultKeyCredential = "agent-core-vault-key"
	// vaultKeyPrefix numbers the format of the key that the host makes.
	vaultKeyPrefix = "agent-core-vault-key-v1:"
)

// vaultKey comes from the environment, else a systemd credential, else a file in
// the home, which is made if it is missing.
func vaultKey(dir home.Dir) ([]byte, error) {
	text, source, err := vaultKeyText(dir)
	if err != nil {
		return nil, err
	}
	key, err := hex.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), vaultKeyPrefix))
	if err != nil || len(key) != box.KeySize {
		return nil, fmt.Errorf("the vault key in %s is not 64 hex digits; restore it, or make one with: openssl rand -hex 32", source)
	}
	return key, nil
}

func vaultKeyText(dir home.Dir) (text, source string, err error) {
	const maxKeyFile = 4 << 10
	if text, set := os.LookupEnv(vaultKeyVariable); set {
		return text, vaultKeyVariable, nil
	}
	credentials := os.Getenv("CREDENTIALS_DIRECTORY")
	if source = filepath.Join(credentials, vaultKeyCredential); credentials == "" || missing(source) {
		if source = dir.VaultKey(); missing(source) {
			err = writeDurably(source, newKey(vaultKeyPrefix))
		} else if info, _ := os.Stat(source); info != nil && info.Mode().Perm()&0o077 != 0 {
			err = fmt.Errorf("%s can be read by other users; run: chmod 600 %[1]s", source)
		}
	}
	if err == nil {
		text, err = textfile.Read(source, maxKeyFile)
	}
	return text, source, err
}
