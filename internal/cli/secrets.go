package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"
)

const maxCredentialInput = 256 << 10

var secretFlag = regexp.MustCompile(`^([\w.-]+)(?:=env:(\w+))?$`)

// secretValues returns the values that a flag's arguments point to. No error quotes
// an argument, in case it holds the secret after all.
func secretValues(flag string, args []string, forbidden string) (map[string]string, error) {
	values := map[string]string{}
	var fromInput []string
	for _, arg := range args {
		parts := secretFlag.FindStringSubmatch(arg)
		if parts == nil {
			return nil, usagef("%s takes KEY or KEY=env:VARIABLE; a value on the command line could be read by other users", flag)
		}
		key, variable := parts[1], parts[2]
		if _, twice := values[key]; twice {
			return nil, usagef("%s %s is given twice", flag, key)
		}
		values[key] = os.Getenv(variable)
		if variable == "" {
			fromInput = append(fromInput, key)
		} else if values[key] == "" {
			return nil, fmt.Errorf("the variable named for %s is empty or not set", key)
		}
	}
	input, err := readSecrets(fromInput)
	if err != nil {
		return nil, fmt.Errorf("reading %s from standard input: %w", strings.Join(fromInput, ", "), err)
	}
	for i, key := range fromInput {
		values[key] = strings.TrimSuffix(input[i], "\r")
	}
	for key, value := range values {
		if value == "" || strings.ContainsAny(value, forbidden) {
			return nil, fmt.Errorf("the value of %s is empty, or has one of the characters %q", key, forbidden)
		}
	}
	return values, nil
}

// readSecrets returns a value for each key, asking without echo on a terminal.
func readSecrets(keys []string) ([]string, error) {
	var values []string
	if stdin := int(os.Stdin.Fd()); len(keys) == 0 || term.IsTerminal(stdin) {
		for _, key := range keys {
			value, err := askSecret(stdin, key)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		return values, nil
	}
	input, err := io.ReadAll(io.LimitReader(os.Stdin, maxCredentialInput+1))
	if err != nil {
		return nil, err
	} else if len(input) > maxCredentialInput {
		return nil, fmt.Errorf("it is over %d bytes long", maxCredentialInput)
	}
	values = []string{strings.TrimSuffix(string(input), "\n")}
	if len(keys) > 1 {
		values = strings.Split(values[0], "\n")
	}
	if len(values) != len(keys) {
		return nil, errors.New("it must have one line for each")
	}
	return values, nil
}

// askSecret reads in raw mode, where Ctrl-C ends the read. As a signal it would
// leave the read waiting, and the terminal without echo.
func askSecret(stdin int, key string) (string, error) {
	before, err := term.MakeRaw(stdin)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(stdin, before) }()
	return term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword(key + ": ")
}
