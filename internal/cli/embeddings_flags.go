package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/embeddings"
)

// embeddingsFlags name the endpoint with which search goes by meaning too.
type embeddingsFlags struct{ url, model string }

func (e *embeddingsFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&e.url, "embeddings-url", "", "`URL` of an OpenAI-compatible API, to search by meaning too; its key is $"+embeddings.KeyVariable)
	cmd.Flags().StringVar(&e.model, "embeddings-model", "", "`name` of the embedding model there")
}

// endpoint returns nil if there is none.
func (e *embeddingsFlags) endpoint() (*embeddings.Endpoint, error) {
	switch {
	case e.url == "" && e.model != "":
		return nil, usagef("--embeddings-model needs --embeddings-url")
	case e.url == "":
		return nil, nil
	}
	endpoint, err := embeddings.NewEndpoint(e.url, e.model, os.Getenv(embeddings.KeyVariable))
	if err != nil {
		return nil, usagef("--embeddings-url: %v", err)
	}
	return endpoint, nil
}
