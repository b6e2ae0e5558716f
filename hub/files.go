package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// localFiles lists what a folder and its subfolders hold, or what the cache holds of a model on the Hub.
// With orOtherWeights, it stops at a folder's top if that has safetensors or PyTorch weights.
func (m *Model) localFiles(orOtherWeights bool) (files []string) {
	if m.repo == nil {
		top, _ := fs.Glob(os.DirFS(m.folder), "*")
		if orOtherWeights && hasOtherWeights(top) {
			return top
		}
		below, _ := fs.Glob(os.DirFS(m.folder), "*/*")
		return append(top, below...)
	}
	snapshot := os.DirFS(m.repo.cache.snapshotPath(m.repo.commit, ""))
	_ = fs.WalkDir(snapshot, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

// allFiles lists the commit's files. The cache keeps the list, so that the same file is chosen offline.
func (r *repository) allFiles(ctx context.Context) ([]string, error) {
	if files := r.cache.listed(r.commit); len(files) > 0 {
		return files, nil
	}
	switch {
	case r.offline:
		return nil, errOfflineMode
	case r.stale:
		return nil, fmt.Errorf("%w, and %s did not answer", ErrOffline, r.server.endpoint.Host)
	}
	model, err := retry(ctx, r.progress, func() (modelInfo, error) { return r.server.modelInfo(ctx, r.commit) })
	if err != nil {
		return nil, fmt.Errorf("listing its files: %w", err)
	}
	if model.Commit != r.commit || len(model.Files) == 0 {
		return nil, fmt.Errorf("%s does not list its files", r.server.endpoint.Host)
	}
	var files []string
	for _, file := range model.Files {
		files = append(files, file.Name)
	}
	if list, err := json.Marshal(files); err == nil && slices.ContainsFunc(files, isGGUF) {
		record(r.cache.listPath(r.commit), string(list))
	}
	return files, nil
}

func (c cache) listPath(commit string) string { return c.path(".files", commit+".json") }

// listed returns all of a commit's files, if Python or this package has written them down.
func (c cache) listed(commit string) []string {
	var files []string
	if textfile.ReadJSON(c.listPath(commit), &files) == nil {
		return files
	}
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	if textfile.ReadJSON(c.path("trees", commit+".json"), &tree) != nil || tree.Version != 1 {
		return nil
	}
	return slices.Sorted(maps.Keys(tree.Files))
}
