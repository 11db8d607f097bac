//! Calls any function by its metadata, with values in place of bytes.

use super::value::{MAX_DEPTH, NOT_A_TABLE};
use super::{Component, Direction, Parameter, Pool, Reply, Request, RfcError, Scalar, Slot, Type, Value, metadata};

/// A call that is ready to be made, and the types of the outputs that it asks for.
pub struct Invocation {
    pub request: Request,
    function: String,
    outputs: Vec<(String, Type)>,
}

impl Invocation {
    pub fn output(&self, reply: &Reply, name: &str) -> Result<Value, RfcError> {
        let wanted = self.outputs.iter().find(|(wanted, _)| wanted == name);
        read(reply, &self.function, name, wanted.map_or(&Type::Unknown, |(_, data_type)| data_type))
    }
}

/// The inputs may hold what is not for a log.
impl std::fmt::Debug for Invocation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Invocation").field(&self.function).finish()
    }
}

impl Pool {
    /// Calls a function, and returns the `outputs` as the fields of a structure.
    ///
    /// An input that is left out gets its default in ABAP. Only the types of the parameters named are looked up,
    /// once for each pool.
    pub async fn invoke(&self, function: &str, inputs: &[(&str, Value)], outputs: &[&str]) -> Result<Value, RfcError> {
        let invocation = self.prepare(function, inputs, outputs).await?;
        let reply = self.call(&invocation.request).await?;
        let fields = outputs.iter().map(|&name| Ok((name.into(), invocation.output(&reply, name)?)));
        fields.collect::<Result<_, _>>().map(Value::Structure)
    }

    /// The part of [`invoke`](Self::invoke) that only reads the dictionary.
    pub async fn prepare(
        &self,
        function: &str,
        inputs: &[(&str, Value)],
        outputs: &[&str],
    ) -> Result<Invocation, RfcError> {
        let interface = self.existing_interface(function).await?;
        let parameter = |name: &str, not: Direction, role: &str| {
            let candidates = || interface.parameters.iter().filter(move |parameter| parameter.direction != not);
            candidates().find(|parameter| parameter.name == name).ok_or_else(|| {
                let names = candidates().map(|parameter| &*parameter.name).collect::<Vec<_>>().join(", ");
                RfcError::invalid(&format!("a call of {function}"), format!("{name} is not among its {role} ({names})"))
            })
        };
        let (mut request, mut wanted) = (Request::new(function), Vec::new());
        for &name in outputs {
            wanted.push((name.into(), self.parameter_type(parameter(name, Direction::Import, "outputs")?).await?));
            request = request.want(name);
        }
        for (name, value) in inputs {
            let parameter = parameter(name, Direction::Export, "inputs")?;
            request = write(request, parameter, &self.parameter_type(parameter).await?, value)
                .map_err(|problem| RfcError::invalid(&format!("{name} to {function}"), problem))?;
        }
        Ok(Invocation { request, function: function.into(), outputs: wanted })
    }

    /// The full type of a parameter, from the dictionary.
    pub async fn parameter_type(&self, parameter: &Parameter) -> Result<Type, RfcError> {
        let Parameter { code, length, decimals, type_name, field_name, .. } = parameter;
        let named = self.types.get(type_name, self.named_type(type_name, 0));
        let data_type = match (code, field_name.is_empty()) {
            ('u' | 'v' | 'h', true) => named.await?,
            ('u' | 'v' | 'h', false) => match named.await? {
                Type::Structure { components, .. } => components
                    .into_iter()
                    .find(|part| part.name == *field_name)
                    .map_or(Type::Unknown, |part| part.data_type),
                _ => Type::Unknown,
            },
            _ => Type::Scalar(Scalar { code: *code, length: *length, decimals: *decimals }),
        };
        // A TABLES parameter names its row's type or its own.
        Ok(match data_type {
            Type::Table(_) => data_type,
            row if parameter.direction == Direction::Tables => Type::Table(Box::new(row)),
            _ => data_type,
        })
    }

    async fn named_type(&self, name: &str, depth: usize) -> Result<Type, RfcError> {
        let info = if name.is_empty() || depth > MAX_DEPTH { None } else { self.describe(name).await? };
        let Some(info) = info else { return Ok(Type::Unknown) };
        if info.kind != "TTYP" {
            return self.structure(&info.slots, 0, info.length, depth).await;
        }
        let (slots, length) = metadata::row_of_table_type(self, name).await?;
        let row = match &slots[..] {
            [] => Type::Unknown,
            [only] if only.name.is_empty() => scalar(only),
            _ => self.structure(&slots, 0, length, depth).await?,
        };
        Ok(Type::Table(Box::new(row)))
    }

    /// The structure whose slots lie in the `length` bytes from `start`.
    async fn structure(&self, mut slots: &[Slot], start: usize, length: usize, depth: usize) -> Result<Type, RfcError> {
        let mut components = Vec::new();
        while let Some((slot, rest)) = slots.split_first() {
            let is_inside = |inner: &&Slot| matches!(slot.code, 'u' | 'v') && inner.offset < slot.offset + slot.length;
            let inner;
            (inner, slots) = rest.split_at(rest.iter().take_while(is_inside).count());
            let data_type = match slot.code {
                'u' | 'v' | 'h' if inner.is_empty() || depth > MAX_DEPTH => {
                    Box::pin(self.named_type(&slot.type_name, depth + 1)).await?
                }
                'u' | 'v' => Box::pin(self.structure(inner, slot.offset, slot.length, depth + 1)).await?,
                _ => scalar(slot),
            };
            components.push(Component {
                name: slot.name.clone(),
                offset: slot.offset.saturating_sub(start),
                data_type,
            });
        }
        Ok(Type::Structure { components, length })
    }
}

fn scalar(slot: &Slot) -> Type {
    Type::Scalar(Scalar { code: slot.code, length: slot.length, decimals: slot.decimals })
}

/// Scalars, flat structures and TABLES parameters with flat rows travel as bytes, and all else as XML.
fn write(request: Request, parameter: &Parameter, data_type: &Type, value: &Value) -> Result<Request, String> {
    let name = &parameter.name;
    if matches!(data_type, Type::Scalar(_)) || data_type.flat_length().is_some() {
        return Ok(request.bytes(name, data_type.encode(Some(value))?));
    }
    if let (Type::Table(row), Direction::Tables) = (data_type, parameter.direction)
        && let Some(width) = row.flat_length()
    {
        let Value::Table(rows) = value else { return Err(NOT_A_TABLE.into()) };
        let rows = rows.iter().map(|each| row.encode(Some(each))).collect::<Result<Vec<_>, _>>()?;
        return Ok(request.table(name, width, rows.concat()));
    }
    let mut document = String::new();
    data_type.write_xml(&mut document, name, value)?;
    Ok(request.xml(document))
}

fn read(reply: &Reply, function: &str, name: &str, data_type: &Type) -> Result<Value, RfcError> {
    let value = match (reply.xml(name), reply.bytes(name), reply.table(name), data_type) {
        (Some(document), ..) => data_type.read_xml(document),
        (_, Some(bytes), ..) => data_type.decode(bytes),
        (_, _, Some(table), Type::Table(row)) => {
            let rows = table.to_vec()?;
            rows.chunks(table.width().max(1)).map(|bytes| row.decode(bytes)).collect::<Result<_, _>>().map(Value::Table)
        }
        _ => Err("it is missing".into()),
    };
    value.map_err(|problem| RfcError::corrupt(&format!("{name} of {function}"), problem))
}
