package config

// Nearest returns the one of the names that word is a slip of, or "".
func Nearest(word string, names []string) string {
	for _, name := range names {
		if fold(name) == fold(word) {
			return name
		}
	}
	return nearest(word, names)
}
