package tokenizer

// LoadFrom reads a model's tokenizer. Locate returns the local path of one of the model's files,
// or an error that matches [io/fs.ErrNotExist] if there is no such file.
func LoadFrom(locate func(file string) (string, error), opts LoadOptions) (*Tokenizer, error) {
	path, err := locate("tokenizer.json")
	if err != nil {
		return nil, err
	}
	_, _ = locate("tokenizer_config.json") // optional; LoadWith finds it beside the other
	return LoadWith(path, opts)
}
