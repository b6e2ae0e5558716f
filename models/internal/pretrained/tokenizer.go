package pretrained

import "github.com/tenon-ml/tenon/tokenizer"

// Tokenizer reads the folder's tokenizer from whichever files it has. If it has none,
// the error matches [io/fs.ErrNotExist].
func (f Folder) Tokenizer(opts tokenizer.LoadOptions) (*tokenizer.Tokenizer, error) {
	return tokenizer.LoadFrom(f.Path, opts)
}
