package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/models/server"
)

// keyVariable holds the API key. A flag would show it to every user of the machine.
const keyVariable = "TENON_API_KEY"

// serving is one run of the subcommand.
type serving struct {
	server.Options
	cache                                lm.CacheOptions
	listen, keyFile, quantize, cacheType string
}

var cacheTypes = map[string]tenon.DType{"f32": tenon.F32, "f16": tenon.F16, "bf16": tenon.BF16, "f8": tenon.F8E4M3FN}

func serveCommand() *cobra.Command {
	var s serving
	cmd := withLongTexts(&cobra.Command{
		Use:   "serve MODEL...",
		Short: "Serve models over HTTP, in OpenAI's protocol",
		Long: "Print the server's address, and answer chats, completions, embeddings, reranking and transcription.\n" +
			"MODEL is a folder, a .gguf file, or a name on the Hugging Face Hub. A request names it in the same way.\n" +
			"An address other than loopback needs an API key, in " + keyVariable + " or a file.\n" +
			"An interrupt or SIGTERM stops the server once the requests in progress are answered; a second, at once.",
		Example: "  tenon serve HuggingFaceTB/SmolLM2-135M-Instruct sentence-transformers/all-MiniLM-L6-v2\n" +
			"  tenon serve model.gguf --listen 0.0.0.0:8080 --api-key-file key.txt",
		Args: s.check,
		RunE: action(s.run),
	})
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "listen on `HOST:PORT`; port 0 takes any that is free")
	flags.StringVar(&s.keyFile, "api-key-file", "", "require the API key in `FILE`, instead of that in "+keyVariable)
	flags.BoolVar(&s.Public, "no-api-key", false, "require no key, on any address")
	flags.StringSliceVar(&s.Hosts, "allow-host", nil, "answer requests for the Host `NAME`, as from a proxy")
	flags.StringSliceVar(&s.Origins, "allow-origin", nil, "let web pages at `URL` call the server")
	flags.IntVar(&s.MaxRequests, "max-requests", 0, "turn requests away while `N` wait or run (default 256)")
	flags.Int64Var(&s.MaxBody, "max-body", 0, "refuse a body over `BYTES` (default 4 MiB, or 25 MiB with a recording)")
	flags.DurationVar(&s.Timeout, "timeout", 0, "end a request after `TIME` (default 10m)")
	flags.DurationVar(&s.TransferTimeout, "transfer-timeout", 0, "give a client `TIME` to send or read (default 30s)")
	flags.StringVar(&s.quantize, "quantize", "", "round the weights of decoders and Whisper to `FORMAT`: "+blockFormatNames)
	flags.IntVar(&s.cache.Tokens, "cache-tokens", 0,
		"let each decoder's cache hold `N` tokens (default: its context length, and at least 32,768)")
	flags.StringVar(&s.cacheType, "cache-type", "", "keep that cache as `TYPE`: f32, f16, bf16 or f8")
	flags.BoolVar(&s.cache.NoReuse, "no-prefix-cache", false, "read each prompt in full, even if it begins as another did")
	cmd.MarkFlagsMutuallyExclusive("api-key-file", "no-api-key")
	return cmd
}

func (s *serving) check(cmd *cobra.Command, args []string) error {
	if _, known := blockFormats[strings.ToLower(s.quantize)]; !known {
		return fmt.Errorf("--quantize takes one of %s, not %q", blockFormatNames, s.quantize)
	}
	if cmd.Flag(adapterFlag).Changed && len(args) > 1 {
		return errors.New("--adapter is for one MODEL; to serve it beside others, use tenon merge")
	}
	dtype, known := cacheTypes[strings.ToLower(s.cacheType)]
	if !known && s.cacheType != "" {
		return fmt.Errorf("--cache-type takes f32, f16, bf16 or f8, not %q", s.cacheType)
	}
	s.cache.DType = dtype
	if _, _, err := net.SplitHostPort(s.listen); err != nil {
		return fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:8080, not %q", s.listen)
	}
	return cmp.Or(textArgs("MODEL")(cmd, args), s.Check())
}

func (s *serving) run(cmd *cobra.Command, names []string) error {
	// A refused address should not wait for a download.
	address, err := net.ResolveTCPAddr("tcp", s.listen)
	if err != nil {
		return err
	}
	if err := s.readKey(cmd); err != nil {
		return err
	}
	if err := s.CheckAddress(address); err != nil {
		return fmt.Errorf("%w: set %s, or use --api-key-file or --no-api-key", err, keyVariable)
	}
	if address.IP.IsLoopback() {
		s.Hosts = append(s.Hosts, s.listen) // so that Host is checked, with or without a key
	}
	s.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	loaded, err := s.load(cmd, names)
	if err != nil {
		return err
	}
	handler, err := server.New(loaded, s.Options)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "http://%s\n", listener.Addr())
	return handler.Serve(cmd.Context(), listener)
}

func (s *serving) readKey(cmd *cobra.Command) error {
	switch {
	case s.Public:
	case cmd.Flags().Changed("api-key-file"):
		text, err := textfile.ReadText(s.keyFile)
		if err != nil {
			return err
		}
		s.APIKey = strings.TrimSpace(text)
		if s.APIKey == "" {
			return fmt.Errorf("%s has no API key", s.keyFile)
		}
	default:
		s.APIKey = strings.TrimSpace(os.Getenv(keyVariable))
	}
	return s.Check()
}

func (s *serving) load(cmd *cobra.Command, names []string) (map[string]*models.Model, error) {
	compile, err := deviceOptions(cmd)
	if err != nil {
		return nil, err
	}
	loaded := map[string]*models.Model{}
	for _, name := range names {
		if loaded[name] != nil {
			continue
		}
		opts := models.Options{
			Quantize:  blockFormats[strings.ToLower(s.quantize)],
			LongTexts: longTexts[cmd.Flag(longTextsFlag).Value.String()],
			Progress:  progressWriter(cmd), Compile: compile, Cache: s.cache,
		}
		model, err := loadAdapted(cmd, name, opts)
		if errors.Is(err, errors.ErrUnsupported) && opts.Quantize != 0 && len(names) > 1 {
			// An encoder beside a decoder stays as it is.
			opts.Quantize = 0
			if plain, plainErr := models.Load(cmd.Context(), name, opts); plainErr == nil && plain.Text != nil {
				model, err = plain, nil
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		loaded[name] = model
	}
	return loaded, nil
}
