// For the UI's Call Stack tab, the SDK takes and source-maps a stack at every promise, which doubles the time spent
// in workflow code. The UI's current details say what a run waits for. An error still says where it was thrown.
Error.stackTraceLimit = 1;

export {};
