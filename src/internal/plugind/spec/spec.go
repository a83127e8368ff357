// Package spec says which providers to run, and how to watch them. It must never
// search for a program: a provider is a path that the operator gave.
package spec

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agent-core-system/agent-core-system/src/internal/tomlfile"
)

const maxPlugins = 1024

// Plugin is one provider's program.
type Plugin struct {
	ID   string `toml:"id"`
	Path string `toml:"path"`
	// SHA256, if set, is the only content that the program may have.
	SHA256 string `toml:"sha256"`
}

// Config is the file given with -config.
type Config struct {
	Plugins        []Plugin          `toml:"plugins"`
	HealthInterval tomlfile.Duration `toml:"health_interval"`
	HealthTimeout  tomlfile.Duration `toml:"health_timeout"`
	DrainTimeout   tomlfile.Duration `toml:"drain_timeout"`
}

// LoadConfig reads path; an empty one gives the defaults.
func LoadConfig(path string) (Config, error) {
	var config Config
	config.HealthInterval.Duration, config.HealthTimeout.Duration, config.DrainTimeout.Duration = 2*time.Second, 3*time.Second, 5*time.Second
	if path == "" {
		return config, nil
	}
	file, err := tomlfile.Load(path, &config)
	if err != nil {
		return config, err
	}
	for key, value := range map[string]tomlfile.Duration{"health_interval": config.HealthInterval, "health_timeout": config.HealthTimeout} {
		if value.Duration < time.Millisecond {
			return config, file.Errorf([]string{key}, "it must be at least 1ms")
		}
	}
	for i := range config.Plugins {
		plugin := &config.Plugins[i]
		if plugin.ID == "" || plugin.Path == "" {
			return config, file.Errorf([]string{"plugins"}, "plugin %d needs both id and path", i+1)
		}
		if sum, err := hex.DecodeString(plugin.SHA256); err != nil || (len(sum) != 0 && len(sum) != 32) {
			return config, file.Errorf([]string{"plugins", "sha256"}, "for plugin %s, give the 64 hex digits that sha256sum prints", plugin.ID)
		}
		plugin.SHA256 = strings.ToLower(plugin.SHA256)
		if !filepath.IsAbs(plugin.Path) {
			plugin.Path = filepath.Join(filepath.Dir(path), plugin.Path)
		}
	}
	return config, nil
}

// ScanDir returns, by name, the executable regular files directly in dir, and
// the symlinks to such files. Names that start with a dot are ignored.
func ScanDir(dir string) ([]Plugin, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("reading the plugin directory: %w", err)
	}
	var plugins []Plugin
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err == nil && entry.Name()[0] != '.' && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			plugins = append(plugins, Plugin{ID: entry.Name(), Path: path})
		}
	}
	return plugins, nil
}

// ParseList reads "id=path,id=path".
func ParseList(list string) ([]Plugin, error) {
	var plugins []Plugin
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		id, path, _ := strings.Cut(item, "=")
		if id == "" || path == "" {
			return nil, fmt.Errorf("-plugins: %q is not id=path; write it as in filesystem=bin/plugins/filesystem", item)
		}
		plugins = append(plugins, Plugin{ID: id, Path: path})
	}
	return plugins, nil
}

// Validate refuses a duplicate id, and makes every path absolute.
func Validate(plugins []Plugin) (err error) {
	if len(plugins) > maxPlugins {
		return fmt.Errorf("there are %d plugins, over the limit of %d; remove some", len(plugins), maxPlugins)
	}
	paths := map[string]string{}
	for i := range plugins {
		plugin := &plugins[i]
		if plugin.Path, err = filepath.Abs(plugin.Path); err != nil {
			return err
		}
		if !utf8.ValidString(plugin.ID+plugin.Path) || plugin.ID != filepath.Base(plugin.ID) || plugin.ID[0] == '.' {
			return fmt.Errorf("%q at %q cannot be a plugin; give it a plain file name, in UTF-8", plugin.ID, plugin.Path)
		}
		if first, taken := paths[plugin.ID]; taken {
			return fmt.Errorf("duplicate plugin id %q: %s and %s; remove or rename one", plugin.ID, first, plugin.Path)
		}
		paths[plugin.ID] = plugin.Path
	}
	return nil
}
