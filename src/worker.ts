import { runCommand } from './cli/program';

void runCommand(['worker', ...process.argv.slice(2)]);
