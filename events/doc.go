// Package events is toolberth's wire contract: the names of subjects and
// buckets, and the records, jobs, events, catalogs and errors that travel on
// them. It does no I/O.
//
// Every payload is JSON that carries the version of its own format as "v". Readers
// ignore unknown fields, and writers keep them. A writer refuses a value of a newer format.
package events

// Format is the highest version that this build writes of any payload that every
// fleet has. Each payload has a version of its own.
const Format = 1
