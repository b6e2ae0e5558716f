package pjrt

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/pjrt/internal/capi"
)

// Compiled programs are kept on disk, each in a file that holds its checksum and then
// the plugin's bytes. The cache only saves time, so no failure of it is an error.
const (
	cacheVariable  = "TENON_PJRT_CACHE"
	cacheExtension = ".xla"
	cacheBytesKept = 1 << 30
)

// cacheFolder returns "" if there is to be no cache.
func cacheFolder() string {
	if chosen := os.Getenv(cacheVariable); chosen == "off" {
		return ""
	} else if chosen != "" {
		return chosen
	}
	caches, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(caches, "tenon", "xla")
}

// hardwareIdentity tells apart the machines that may share a home folder.
func hardwareIdentity(client *capi.Client) string {
	identity := fmt.Sprint(client.Platform, client.Version, cpu.X86, cpu.ARM64, os.Getenv("XLA_FLAGS"))
	for _, d := range client.Devices {
		identity += d.Kind
	}
	return identity
}

func (d *driver) compileCached(module, options []byte) (*capi.Executable, error) {
	folder := cacheFolder()
	if folder == "" {
		return d.client.Compile(module, options)
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %x %x", d.identity, options, sha256.Sum256(module)))
	path := filepath.Join(folder, fmt.Sprintf("%x%s", key, cacheExtension))
	if stored := readEntry(path); stored != nil {
		if compiled, err := d.client.Deserialize(stored); err == nil {
			return compiled, nil
		}
	}
	compiled, err := d.client.Compile(module, options)
	if err != nil {
		return nil, err
	}
	if serialized, err := compiled.Serialize(); err == nil && writeEntry(path, serialized) == nil {
		trimCache(folder, cacheBytesKept)
	}
	return compiled, nil
}

// readEntry returns nil unless the file is whole: a plugin may crash on one that is not.
func readEntry(path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil || len(content) < sha256.Size {
		return nil
	}
	if sum := sha256.Sum256(content[sha256.Size:]); !bytes.HasPrefix(content, sum[:]) {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // to be evicted last
	return content[sha256.Size:]
}

func writeEntry(path string, serialized []byte) error {
	// Only its owner may write to the folder, which holds machine code.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		sum := sha256.Sum256(serialized)
		_, err := w.Write(slices.Concat(sum[:], serialized))
		return err
	})
}

// trimCache removes the entries that were used longest ago, until the rest fit in limit.
func trimCache(folder string, limit int64) {
	entries, _ := os.ReadDir(folder)
	var files []fs.FileInfo
	for _, entry := range entries {
		name := entry.Name()
		isEntry := filepath.Ext(name) == cacheExtension && len(name) == 2*sha256.Size+len(cacheExtension)
		if file, err := entry.Info(); err == nil && isEntry {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		limit -= file.Size()
		if limit < 0 {
			_ = os.Remove(filepath.Join(folder, file.Name()))
		}
	}
}
