// Package events is toolberth's wire contract: the names of subjects and
// buckets, and the records, jobs, events, catalogs and errors that travel on
// them. It does no I/O.
//
// Every payload is JSON that carries its [Format] as "v". Readers ignore
// unknown fields, and a writer refuses a record of a newer format.
package events

// Format is the version of every payload that this build writes.
const Format = 1
