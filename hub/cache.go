package hub

import (
	"cmp"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cache is one model's part of the folder shared with Python:
//
//	models--OWNER--MODEL/blobs/ETAG              a file's contents, or Python's link to them in the shared store
//	models--OWNER--MODEL/snapshots/COMMIT/FILE   a relative link to a blob
//	models--OWNER--MODEL/refs/REVISION           the commit of a branch or tag
//	models--OWNER--MODEL/.no_exist/COMMIT/FILE   says that there is no such file
//	models--OWNER--MODEL/trees/COMMIT.json       a list of all files, written only by Python
//	models--OWNER--MODEL/.files/COMMIT.json      their names, written only by this package, for GGUF models
//	.locks/models--OWNER--MODEL/ETAG.lock
//	blobs/XX/HASH                                the store that models share, written only by Python
type cache struct {
	root, folder string
	noSymlinks   bool
}

func newCache(s settings, id string) cache {
	return cache{s.cacheDir, "models--" + strings.ReplaceAll(id, "/", "--"), s.noSymlinks}
}

func (c cache) path(elements ...string) string {
	return filepath.Join(c.root, c.folder, filepath.Join(elements...))
}

func (c cache) blobPath(etag string) string             { return c.path("blobs", etag) }
func (c cache) snapshotPath(commit, file string) string { return c.path("snapshots", commit, file) }

func (c cache) lockPath(etag string) string {
	return filepath.Join(c.root, ".locks", c.folder, etag+".lock")
}

func (c cache) create() error {
	if err := os.MkdirAll(c.path("blobs"), 0o777); err != nil {
		return err
	}
	// Backup programs skip a folder that holds this tag.
	if tag := filepath.Join(c.root, "CACHEDIR.TAG"); !isFile(tag) {
		record(tag, "Signature: 8a477f597d28d172789f06886806bc55\n")
	}
	return nil
}

// commitOf returns the commit of revision if some of its files are cached, or "".
func (c cache) commitOf(revision string) string {
	commit := revision
	if !isCommit(commit) {
		commit = c.ref(revision)
	}
	if _, err := os.Stat(c.path("snapshots", commit)); err != nil || !isCommit(commit) {
		return ""
	}
	return commit
}

func (c cache) ref(revision string) string {
	content, _ := os.ReadFile(c.path("refs", revision))
	return strings.TrimSpace(string(content))
}

func (c cache) recordCommit(revision, commit string) {
	if revision != commit && c.ref(revision) != commit {
		record(c.path("refs", revision), commit)
	}
}

// isAbsent reports whether the Hub has said that commit has no such file.
func (c cache) isAbsent(commit, file string) bool {
	if isFile(c.path(".no_exist", commit, file)) {
		return true
	}
	files := c.listed(commit)
	return len(files) > 0 && !slices.Contains(files, file)
}

// recordAbsent is for good, since a commit never changes, and Python believes it too.
func (c cache) recordAbsent(commit, file string) { record(c.path(".no_exist", commit, file), "") }

// link makes blob appear at pointer. Without symbolic links, a blob that
// nothing else can be using is moved there, and any other is copied.
func (c cache) link(blob, pointer string, mayMove bool) error {
	if err := os.MkdirAll(filepath.Dir(pointer), 0o777); err != nil {
		return err
	}
	if target, err := filepath.Rel(filepath.Dir(pointer), blob); err == nil && !c.noSymlinks {
		if temporary := temporaryBeside(blob); os.Symlink(target, temporary) == nil {
			return renameOrRemove(temporary, pointer)
		}
	}
	if mayMove {
		return os.Rename(blob, pointer)
	}
	source, err := os.Open(blob)
	if err != nil {
		return err
	}
	defer closeQuietly(source)
	return writeByRename(pointer, source)
}

// record writes a small note. It ignores failure, so that a read-only cache still serves.
func record(path, content string) {
	if os.MkdirAll(filepath.Dir(path), 0o777) == nil {
		_ = writeByRename(path, strings.NewReader(content))
	}
}

// writeByRename never lets another process see part of the file.
func writeByRename(path string, content io.Reader) error {
	file, err := os.Create(temporaryBeside(path))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil {
		err = file.Sync()
	}
	err = cmp.Or(err, file.Close())
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return renameOrRemove(file.Name(), path)
}

func temporaryBeside(path string) string { return path + "." + rand.Text()[:8] + ".incomplete" }

func renameOrRemove(temporary, path string) error {
	err := os.Rename(temporary, path)
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

func isFile(path string) bool { return hasSize(path, unknownSize) }

func hasSize(path string, size int64) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && (size == unknownSize || info.Size() == size)
}

// closeQuietly closes something whose closing cannot lose data.
func closeQuietly(c io.Closer) { _ = c.Close() }
