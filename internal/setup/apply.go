package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

const (
	serversKey = "mcpServers"
	noServers  = "{\n  \"mcpServers\": {}\n}\n"
)

// readServers reads toolberth's own file, which need not exist.
func readServers(dataDir string) (*edit.Document, error) {
	path := background.ServersFile(dataDir)
	doc, err := readDocument(path)
	if errors.Is(err, fs.ErrNotExist) {
		return edit.Parse(path, []byte(noServers))
	}
	if err == nil && doc.Object(serversKey) == nil {
		err = fmt.Errorf("it has no %q object", serversKey)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return doc, nil
}

// editServers is editFile for toolberth's own file.
func editServers(dataDir, whose string, change func(*edit.Document) error) (err error) {
	path := background.ServersFile(dataDir)
	if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = replaceFile(path, []byte(noServers), nil)
	}
	if err == nil {
		err = editFile(dataDir, whose, path, change)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// AddServers writes the servers to toolberth's file. Those of the taken names, which were
// registered some other way, get other names than the plan showed.
func (p *Plan) AddServers(taken []string) error {
	return p.addServers(func(file *edit.Document) []namedServer { return p.nameServers(file, taken) })
}

func (p *Plan) addServers(choose func(file *edit.Document) []namedServer) error {
	j, err := readJournal(p.o.DataDir)
	if err != nil {
		return err
	}
	return editServers(p.o.DataDir, "", func(doc *edit.Document) error {
		var members []edit.Member
		for _, s := range choose(doc) {
			members = append(members, edit.Member{Key: s.name, Value: s.object()})
			p.added = append(p.added, s.name)
			if !slices.Contains(j.Servers, s.name) {
				j.Servers = append(j.Servers, s.name)
			}
		}
		if _, err := doc.Change([]string{serversKey}, members); err != nil {
			return err
		}
		return j.write(p.o.DataDir)
	})
}

// namesInUse returns the servers that earlier runs pointed entries at.
func (p *Plan) namesInUse() (names []string) {
	for _, file := range p.Files {
		for _, e := range file.Entries {
			if e.move == nil && e.Server != "" {
				names = append(names, e.Server)
			}
		}
	}
	return names
}

// EditClients points the pending entries at toolberth, and then drops the added servers that none
// needs. An entry that has changed since the plan is left. A file that fails costs no other.
func (p *Plan) EditClients() error {
	j, err := readJournal(p.o.DataDir)
	if err != nil {
		return err
	}
	var failures []error
	for _, file := range p.Files {
		if len(file.pending()) == 0 {
			continue
		}
		earlier := j.Edits
		err := editFile(p.o.DataDir, file.Entries[0].client.flag, file.Path, func(doc *edit.Document) error {
			j.Edits = slices.Concat(earlier, file.edit(doc, p.o.Program))
			return j.write(p.o.DataDir)
		})
		if err != nil {
			j.Edits, failures = earlier, append(failures, fmt.Errorf("editing %s: %w", file.Path, err))
			for _, e := range file.pending() {
				e.Left = "the file could not be written"
			}
		}
	}
	p.Dropped = slices.DeleteFunc(p.added, func(name string) bool {
		return slices.ContainsFunc(p.Pending(), func(e *Entry) bool { return e.Server == name })
	})
	return errors.Join(append(failures, j.dropServers(p.o.DataDir, "", p.Dropped))...)
}

func (f *File) edit(doc *edit.Document, program string) (edits []entryEdit) {
	for _, e := range f.pending() {
		if !edit.Equal(doc.Object(e.at...), e.keys) {
			e.Left = "it has changed since the plan was made; run setup again"
			continue
		}
		changes := e.changes(program)
		patch, err := doc.Change(e.at, changes)
		if err != nil {
			e.Left = err.Error()
			continue
		}
		for i, m := range changes {
			changes[i].Value = e.keys[m.Key]
		}
		edits = append(edits, entryEdit{f.Client, f.Path, e.at, e.Server, changes, patch})
	}
	return edits
}

// dropServers removes servers from toolberth's file, and writes the journal. whose is as for editFile.
func (j *journal) dropServers(dataDir, whose string, names []string) (err error) {
	var members []edit.Member
	for _, name := range names {
		members = append(members, edit.Member{Key: name})
	}
	if len(names) > 0 {
		err = editServers(dataDir, whose, func(doc *edit.Document) error {
			_, err := doc.Change([]string{serversKey}, members)
			return err
		})
	}
	if err == nil {
		j.Servers = slices.DeleteFunc(j.Servers, func(name string) bool { return slices.Contains(names, name) })
	}
	return errors.Join(err, j.write(dataDir))
}
