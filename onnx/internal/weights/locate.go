package weights

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
)

var errOutside = errors.New("it is outside the model's folder")

// locate returns the file that a model's location of external data stands for, with no links in its path.
func locate(model, location string) (string, error) {
	if !filepath.IsLocal(location) {
		return "", errOutside
	}
	folder, err := realPath(filepath.Dir(model))
	if err != nil {
		return "", err
	}
	model, err = realPath(model)
	if err != nil {
		return "", err
	}
	data, err := realPath(filepath.Join(folder, location))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("it is missing from the model's folder: %w", fs.ErrNotExist)
	case err != nil:
		return "", err
	case contains(folder, data), filepath.Dir(data) == filepath.Dir(model), inOneHubCache(folder, model, data):
		return data, nil
	}
	return "", errOutside
}

// inOneHubCache reports whether the links in a snapshot of the Hugging Face cache explain where a model
// and its data are. Each leads to CACHE/REPOSITORY/blobs, and may lead on to the cache's shared store.
func inOneHubCache(folder, model, data string) bool {
	if cache, shared := cacheOfSharedBlob(data); shared {
		return contains(cache, model)
	}
	cache, shared := cacheOfSharedBlob(model)
	blobs := filepath.Dir(data)
	repository := filepath.Dir(blobs)
	return shared && filepath.Base(blobs) == "blobs" && filepath.Dir(repository) == cache &&
		contains(filepath.Join(repository, "snapshots"), folder)
}

var sharedBlob = regexp.MustCompile(`/blobs/[0-9a-f]{2}/[0-9a-f]{64}$`)

// cacheOfSharedBlob returns CACHE, if path is CACHE/blobs/PREFIX/HASH.
func cacheOfSharedBlob(path string) (cache string, ok bool) {
	return filepath.Join(path, "..", "..", ".."), sharedBlob.MatchString(filepath.ToSlash(path))
}

func contains(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
