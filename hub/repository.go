package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"
)

// recheckTimeout bounds the wait for news of a model that is already cached.
const recheckTimeout = 2 * time.Second

// repository decides between the cache and the server for one commit of a model.
type repository struct {
	cache    cache
	server   *server
	progress io.Writer
	revision string
	commit   string
	offline  bool // HF_HUB_OFFLINE is set
	stale    bool // the server could not say whether commit is still that of revision

	files atomic.Pointer[[]string] // the answer of listFiles, once it has asked
}

var errOfflineMode = fmt.Errorf("%w, and HF_HUB_OFFLINE is set", ErrOffline)

func openRepository(ctx context.Context, id, revision string, opts Options) (*repository, error) {
	s, err := readSettings()
	if err != nil {
		return nil, err
	}
	r := &repository{cache: newCache(s, id), server: newServer(s, id), revision: revision, offline: s.offline}
	if !s.noProgress {
		r.progress = opts.Progress
	}
	r.commit = r.cache.commitOf(revision)
	cached := r.commit != ""
	switch {
	case cached && (r.offline || isCommit(revision)):
		r.stale = r.offline
		return r, nil
	case r.offline:
		return nil, errOfflineMode
	}

	var commit string
	if cached {
		brief, cancel := context.WithTimeout(ctx, recheckTimeout)
		defer cancel()
		commit, err = r.server.commitOf(brief, revision)
	} else {
		commit, err = retry(ctx, r.progress, func() (string, error) { return r.server.commitOf(ctx, revision) })
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		r.commit = commit
	case cached:
		r.stale = true
	default:
		return nil, err
	}
	return r, nil
}

func (r *repository) path(ctx context.Context, file string) (string, error) {
	path := r.cache.snapshotPath(r.commit, file)
	if !isFile(path) {
		if err := r.fetch(ctx, file); err != nil {
			if ctx.Err() != nil {
				return "", ctx.Err()
			}
			return "", err
		}
	}
	if !r.stale {
		// Not sooner: a ref must not name a snapshot that has no files.
		r.cache.recordCommit(r.revision, r.commit)
	}
	return path, nil
}

func (r *repository) fetch(ctx context.Context, file string) error {
	info, err := r.lookUp(ctx, file)
	if err != nil {
		return err
	}
	if !isPlainName(info.etag) {
		return fmt.Errorf("the server gave no usable ETag (%q)", info.etag)
	}
	return r.store(ctx, file, info)
}

// lookUp describes a file that is not in the snapshot.
func (r *repository) lookUp(ctx context.Context, file string) (fileInfo, error) {
	switch {
	case r.cache.isAbsent(r.commit, file):
		return fileInfo{}, errNoFile
	case r.offline:
		return fileInfo{}, errOfflineMode
	}
	return retry(ctx, r.progress, func() (fileInfo, error) {
		info, err := r.server.describe(ctx, r.commit, file)
		switch {
		case errors.Is(err, errBareNotFound):
			err = r.confirmAbsence(ctx, file)
		case errors.Is(err, errNoFile) && info.commit == r.commit:
			r.cache.recordAbsent(r.commit, file)
		}
		return info, err
	})
}

// confirmAbsence holds a bare 404 against the commit's list of files. Mirrors answer so for an absent
// file, but so does a faulty proxy for any. With no list the 404 stands, for this call only.
func (r *repository) confirmAbsence(ctx context.Context, file string) error {
	files := r.listFiles(ctx)
	if slices.Contains(files, file) {
		return transient{errContentsLost}
	}
	if len(files) > 0 {
		r.cache.recordAbsent(r.commit, file)
	}
	return errNoFile
}

// listFiles returns nil if the server has no list of this commit's files.
func (r *repository) listFiles(ctx context.Context) []string {
	if files := r.files.Load(); files != nil {
		return *files
	}
	model, err := r.server.modelInfo(ctx, r.commit)
	var files []string
	if err == nil && model.Commit == r.commit {
		for _, file := range model.Files {
			files = append(files, file.Name)
		}
	}
	if ctx.Err() == nil {
		r.files.Store(&files)
	}
	return files
}

// store puts file in the snapshot, under the lock that Python takes for its blob.
func (r *repository) store(ctx context.Context, file string, info fileInfo) error {
	if err := r.cache.create(); err != nil {
		return err
	}
	release, err := lock(ctx, r.cache.lockPath(info.etag))
	locked := err == nil
	if locked {
		defer release()
	} else if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	pointer, blob := r.cache.snapshotPath(r.commit, file), r.cache.blobPath(info.etag)
	if isFile(pointer) {
		return nil
	}
	isNew := !hasSize(blob, info.size)
	if isNew {
		d := download{server: r.server, commit: r.commit, file: file, info: info, progress: r.progress}
		if err := d.saveAs(ctx, blob, locked); err != nil {
			return err
		}
	}
	return r.cache.link(blob, pointer, isNew && locked)
}
