import { z } from 'zod';
import { jobSchema } from '../cli/job-schema';
import { policiesKey, policySchema } from '../config/policies';
import { rackhandConfigSchema } from '../config/rackhand-config';
import { setDesiredInput } from '../contract/hosts';
import { hooks } from '../hooks/schema';
import { inputs, results } from '../operations/schemas';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

const policy = policySchema.extend({ hooks: hooks.optional().describe("Go around each operation's own hooks") });
const configSchema = rackhandConfigSchema.extend({ policies: policiesKey(policy) });

function jsonSchemaOf(schema: z.ZodType, io: 'input' | 'output', title: string): JsonSchema {
  const { $schema, ...rest } = z.toJSONSchema(schema, {
    io,
    override: ({ jsonSchema }) => {
      // In a job file, every duration is text with a unit.
      if (schema === jobSchema && jsonSchema.anyOf?.map(({ type }) => type).join() === 'string,number') {
        delete jsonSchema.anyOf;
        jsonSchema.type = 'string';
      }
      // A later version may add fields to a result, and a generated client must not choke on them.
      if (io === 'output' && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return { $schema, title, ...rest };
}

/** The JSON Schemas that the package ships, by file name. */
export function jsonSchemas(): Record<string, JsonSchema> {
  const files: Record<string, JsonSchema> = {};
  for (const [name, schema] of Object.entries(inputs)) {
    files[`${name}.input.json`] = jsonSchemaOf(schema, 'input', `${name} input`);
  }
  for (const [name, schema] of Object.entries(results)) {
    files[`${name}.result.json`] = jsonSchemaOf(schema, 'output', `${name} result`);
  }
  files['setDesired.input.json'] = jsonSchemaOf(setDesiredInput, 'input', 'setDesired input');
  files['rackhand.config.json'] = jsonSchemaOf(configSchema, 'input', 'rackhand.yaml');
  files['job.json'] = jobFileSchema();
  return files;
}

/** In a fleet's own schema `each.input` is open. An editor does better with the fields of the chosen workflow. */
function jobFileSchema(): JsonSchema {
  const schema = jsonSchemaOf(jobSchema, 'input', 'A job for "rackhand run"');
  const fieldOf = (parent: JsonSchema | undefined, key: string): JsonSchema => parent?.properties?.[key] as JsonSchema;
  const inputOf = (workflow: unknown): JsonSchema =>
    fieldOf(
      schema.oneOf?.find((job) => fieldOf(job, 'workflow').const === workflow),
      'input',
    );
  const each = fieldOf(inputOf('runFleet'), 'each');
  each.oneOf = fieldOf(each, 'workflow').enum?.map((workflow): JsonSchema => {
    const fields = Object.entries(inputOf(workflow).properties ?? {});
    const properties = Object.fromEntries(fields.filter(([key]) => !['cloud', 'serverId', 'hostId'].includes(key)));
    const input: JsonSchema = { type: 'object', properties, additionalProperties: false };
    return { type: 'object', properties: { workflow: { const: workflow }, input } };
  });
  return schema;
}
