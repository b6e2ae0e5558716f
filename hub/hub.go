// Package hub finds a model's files, in a local folder or on the Hugging Face
// Hub. Downloads go to the cache of Python's huggingface_hub, in its layout, so
// that each uses what the other has fetched.
//
//	model, err := hub.Open(ctx, "google-bert/bert-base-cased", hub.Options{})
//	path, err := model.Path(ctx, "config.json")
//
// # Environment
//
// [Open] reads these variables, which mean what they do in Python:
//
//	HF_HOME                   folder for the cache and token;
//	                          default $XDG_CACHE_HOME/huggingface or ~/.cache/huggingface
//	HF_HUB_CACHE              the cache; default $HF_HOME/hub
//	HF_HUB_OFFLINE            1 to use only the cache
//	HF_ENDPOINT               the server; default https://huggingface.co
//	HF_TOKEN                  access token, sent only to that server;
//	                          default the contents of $HF_TOKEN_PATH or $HF_HOME/token
//	HF_HUB_ETAG_TIMEOUT       seconds to wait for a file's description; default 10
//	HF_HUB_DOWNLOAD_TIMEOUT   seconds that a download may stall; default 10
//	HF_HUB_DISABLE_SYMLINKS   1 to put plain files in the cache's snapshots
//
// HF_HUB_DISABLE_IMPLICIT_TOKEN and HF_HUB_DISABLE_PROGRESS_BARS are honoured
// too. Requests go through [net/http.DefaultTransport], and so through the
// proxy in HTTPS_PROXY or HTTP_PROXY.
//
// # Retries
//
// A request that fails is made three times. One that meets a rate limit waits
// as Retry-After or RateLimit says, for up to ten minutes in all. A wait that
// would outlast that, or the context's deadline, is an error at once. If the
// server refuses the access token, a public model is fetched without it.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrOffline matches the error for a model or file that the cache knows nothing
// about while HF_HUB_OFFLINE is set or the server cannot be reached.
var ErrOffline = errors.New("not in the cache")

// Options adjust [Open]. The zero value is ready to use.
type Options struct {
	// Progress receives a progress bar for each download of a megabyte or
	// more, and a line for each wait that the server asks for. If it is nil,
	// downloads are silent.
	Progress io.Writer
}

// A Model is a folder of files, or one commit of a model on the Hub. Make one
// with [Open]. Many goroutines and processes may use the same model at once.
type Model struct {
	name   string
	folder string      // set for a local model
	repo   *repository // set otherwise
}

// Open finds a model. The name is a folder if one exists there, and otherwise a
// name on the Hub, such as "google-bert/bert-base-cased", optionally followed
// by "@" and a branch, tag or commit. The default is the branch main.
//
// Open downloads nothing, but asks which commit the branch or tag is at, so
// that all of the model's files are of one version. If the cache has an earlier
// answer and the server fails to give one within two seconds, that is used.
//
// Its errors never match [fs.ErrNotExist].
func Open(ctx context.Context, name string, opts Options) (*Model, error) {
	model, err := open(ctx, name, opts)
	if err != nil {
		return nil, fmt.Errorf("hub: model %q: %w", name, hideNotExist(err))
	}
	return model, nil
}

func open(ctx context.Context, name string, opts Options) (*Model, error) {
	info, statErr := os.Stat(name)
	if statErr == nil && info.IsDir() {
		folder, err := filepath.Abs(name)
		return &Model{name: name, folder: folder}, err
	}
	if statErr == nil {
		return nil, errors.New("is a file: give the folder that holds the model")
	}
	id, revision, err := parseName(name)
	if err != nil {
		if errors.Is(statErr, fs.ErrPermission) {
			err = statErr
		}
		return nil, err
	}
	repo, err := openRepository(ctx, id, revision, opts)
	return &Model{name: name, repo: repo}, err
}

// String returns the name given to [Open].
func (m *Model) String() string { return m.name }

// Path returns the local path of one of the model's files, such as
// "1_Pooling/config.json", downloading it first if need be. An interrupted
// download is resumed, and none is used until its size and checksum are right.
// A name that leads outside the model is refused, so it may come from an
// untrusted index.
//
// The error matches [fs.ErrNotExist] only if the model has no such file. The
// cache remembers that once the Hub, or a mirror's list of files, has confirmed
// it. If there is no telling without the network, the error matches [ErrOffline].
func (m *Model) Path(ctx context.Context, file string) (string, error) {
	var path string
	var err error
	switch {
	case !isInnerPath(file):
		err = errors.New("not a relative path inside the model")
	case m.repo != nil:
		path, err = m.repo.path(ctx, file)
	default:
		path, err = pathInFolder(m.folder, file)
	}
	switch {
	case errors.Is(err, errNoFile):
		return "", noFileError{m.name, file}
	case err != nil:
		return "", fmt.Errorf("hub: model %q: file %q: %w", m.name, file, hideNotExist(err))
	}
	return path, nil
}

func pathInFolder(folder, file string) (string, error) {
	path := filepath.Join(folder, filepath.FromSlash(file))
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return "", errNoFile
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.New("is a broken symbolic link")
	case err == nil && info.IsDir():
		return "", errors.New("is a folder")
	}
	return path, err
}

var errNoFile = errors.New("no such file")

type noFileError struct{ model, file string }

func (e noFileError) Error() string {
	return fmt.Sprintf("hub: model %q has no file %q", e.model, e.file)
}

func (noFileError) Unwrap() error { return fs.ErrNotExist }

// hideNotExist keeps a fault in the local cache from passing for an absent optional file.
func hideNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New(err.Error())
	}
	return err
}
