package safetensors

import (
	"context"

	"github.com/tenon-ml/tenon/internal/base/shards"
)

// OpenModel opens the weights of a Hugging Face model: model.safetensors, or else the shards
// listed in model.safetensors.index.json. It gets each file's path from locate, such as
// the Path method of a hub.Model, whose error for an absent file matches [fs.ErrNotExist].
func OpenModel(ctx context.Context, locate func(ctx context.Context, file string) (string, error)) (*File, error) {
	find := func(name string) (string, error) { return locate(ctx, name) }
	path, isIndex, err := shards.Find("model.safetensors", find)
	switch {
	case err != nil:
		return nil, err
	case isIndex:
		return openShards(path, find)
	}
	return openSingle(path)
}

func openShards(indexPath string, locate func(name string) (string, error)) (*File, error) {
	f := newFile(indexPath)
	if err := shards.Read(indexPath, locate, f.add); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
