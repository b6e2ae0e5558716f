package safetensors

import (
	"context"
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

const (
	modelFile = "model.safetensors"
	indexFile = "model.safetensors.index.json"
)

// OpenModel opens the weights of a Hugging Face model: model.safetensors, or else the shards
// listed in model.safetensors.index.json. It gets each file's path from locate, such as
// the Path method of a hub.Model, whose error for an absent file matches [fs.ErrNotExist].
func OpenModel(ctx context.Context, locate func(ctx context.Context, file string) (string, error)) (*File, error) {
	path, err := locate(ctx, modelFile)
	if err == nil {
		return openSingle(path)
	}
	// Any failure may mean shards: offline, there may be no telling that a file is absent.
	path, indexErr := locate(ctx, indexFile)
	switch {
	case indexErr == nil:
		return openShards(path, func(name string) (string, error) { return locate(ctx, name) })
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case !errors.Is(indexErr, fs.ErrNotExist):
		return nil, indexErr
	}
	return nil, fmt.Errorf("%w (nor %s; weights in other formats are not read)", err, indexFile)
}

func openShards(indexPath string, locate func(name string) (string, error)) (*File, error) {
	var index struct {
		ShardOf map[string]string `json:"weight_map"`
	}
	if err := textfile.ReadJSON(indexPath, &index); err != nil {
		return nil, err
	}
	if len(index.ShardOf) == 0 {
		return nil, fmt.Errorf("%s: not an index of shards: it has no weight_map", indexPath)
	}
	f := newFile(indexPath)
	if err := f.addShards(index.ShardOf, locate); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) addShards(shardOf map[string]string, locate func(name string) (string, error)) error {
	numberOf := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(shardOf)) {
		shard := shardOf[name]
		if _, added := numberOf[shard]; !added {
			unportable := strings.Contains(shard, `\`) || strings.ContainsFunc(shard, unicode.IsControl)
			if unportable || !filepath.IsLocal(shard) {
				return fmt.Errorf("%s: shard %.200q is not a file in the index's folder", f.path, shard)
			}
			path, err := locate(shard)
			if err != nil {
				return err
			}
			numberOf[shard] = len(f.files)
			if err := f.add(path); err != nil {
				return err
			}
		}
		if f.tensors[name].file != f.files[numberOf[shard]] {
			return fmt.Errorf("%s: tensor %.200q is not in its shard %q", f.path, name, shard)
		}
	}
	return nil
}
