// Package shards reads the index by which Hugging Face spreads a model's weights over files, in any format.
package shards

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// Find returns the path of a file of weights, or else of its index. If there is neither, the error matches
// [fs.ErrNotExist], as that of locate must for an absent file.
func Find(name string, locate func(name string) (string, error)) (path string, isIndex bool, err error) {
	path, err = locate(name)
	if err == nil {
		return path, false, nil
	}
	// Any failure may mean shards: offline, there may be no telling that a file is absent.
	index := name + ".index.json"
	path, indexErr := locate(index)
	switch {
	case indexErr == nil:
		return path, true, nil
	case !errors.Is(err, fs.ErrNotExist):
		return "", false, err
	case !errors.Is(indexErr, fs.ErrNotExist):
		return "", false, indexErr
	}
	return "", false, fmt.Errorf("%w (nor %s)", err, index)
}

// Read calls add with the path of each shard in an index. That returns the names of the shard's tensors,
// which must include those that the index puts there.
func Read(indexPath string, locate func(name string) (string, error), add func(path string) ([]string, error)) error {
	var index struct {
		ShardOf map[string]string `json:"weight_map"`
	}
	if err := textfile.ReadJSON(indexPath, &index); err != nil {
		return err
	}
	if len(index.ShardOf) == 0 {
		return fmt.Errorf("%s: not an index of shards: it has no weight_map", indexPath)
	}
	namesIn := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(index.ShardOf)) {
		shard := index.ShardOf[name]
		if _, added := namesIn[shard]; !added {
			unportable := strings.Contains(shard, `\`) || strings.ContainsFunc(shard, unicode.IsControl)
			if unportable || !filepath.IsLocal(shard) {
				return fmt.Errorf("%s: shard %.200q is not a file in the index's folder", indexPath, shard)
			}
			path, err := locate(shard)
			if err == nil {
				namesIn[shard], err = add(path)
			}
			if err != nil {
				return err
			}
			slices.Sort(namesIn[shard])
		}
		if _, found := slices.BinarySearch(namesIn[shard], name); !found {
			return fmt.Errorf("%s: tensor %.200q is not in its shard %q", indexPath, name, shard)
		}
	}
	return nil
}
